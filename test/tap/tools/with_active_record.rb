# frozen_string_literal: true

# Migrates a live view's source up and down with ActiveRecord, and then replaces the view by replaying
# its indexes through the schema statements that schema.rb uses.
require 'active_record'

ActiveRecord::Base.establish_connection(adapter: 'postgresql')
ActiveRecord::Migration.verbose = false

# The table and its view.
class CreateOrders < ActiveRecord::Migration[6.1]
  def up
    enable_extension 'livemv'
    create_table(:orders) { |table| table.integer :shop, :total }
    execute 'CREATE MATERIALIZED VIEW daily AS SELECT shop, sum(total) FROM orders GROUP BY shop'
    execute "SELECT livemv.enable('daily')"
  end
end

# Changes under the view.
class WidenShop < ActiveRecord::Migration[6.1]
  def up
    add_column :orders, :note, :text
    rename_column :orders, :total, :amount
    execute "SELECT livemv.suspend('orders')"
    change_column :orders, :shop, :bigint
    execute "SELECT livemv.resume('orders')"
  end
end

# The view again, from what a schema dump knows of it.
class ReloadDaily < ActiveRecord::Migration[6.1]
  def up
    saved = indexes(:daily)
    execute 'DROP MATERIALIZED VIEW daily'
    execute 'CREATE MATERIALIZED VIEW daily AS SELECT shop, max(amount) FROM orders GROUP BY shop'
    saved.each { |index| add_index :daily, index.columns, name: index.name, where: index.where }
  end
end

[CreateOrders, WidenShop, ReloadDaily].each do |migration|
  ActiveRecord::Base.transaction { migration.migrate(:up) }
  ActiveRecord::Base.connection.execute('INSERT INTO orders (shop) VALUES (1)')
end

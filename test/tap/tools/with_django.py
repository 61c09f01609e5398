"""Runs the manual's Django migration forwards, backwards and forwards again."""

import os

import django
from django.conf import settings
from django.db import connection, migrations, models
from django.db.migrations.state import ProjectState

settings.configure(DATABASES={
    "default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}})
django.setup()

QUERY = "SELECT shop, count(*) FROM shop_order GROUP BY shop"


def migration(*operations, atomic=True):
    members = {"operations": operations, "atomic": atomic}
    return type("Migration", (migrations.Migration,), members)("step", "shop")


def run(step, state, backwards=False):
    with connection.schema_editor(atomic=step.atomic) as editor:
        after = (step.unapply if backwards else step.apply)(state.clone(), editor)
    connection.cursor().execute("INSERT INTO shop_order (shop) VALUES (1)")
    return after


fields = [("id", models.AutoField(primary_key=True)), ("shop", models.IntegerField())]
created = run(migration(
    migrations.RunSQL("CREATE EXTENSION livemv"),
    migrations.CreateModel("Order", fields),
    migrations.RunSQL(
        f"CREATE MATERIALIZED VIEW daily WITH (livemv.maintenance = auto) AS {QUERY}"),
), ProjectState())
suspend, resume = (f"SELECT livemv.{verb}('shop_order')" for verb in ("suspend", "resume"))
widen = migration(
    migrations.RunSQL(suspend, resume),
    migrations.AlterField("order", "shop", models.BigIntegerField()),
    migrations.RunSQL(resume, suspend),
)
run(widen, created)
run(widen, created, backwards=True)
widened = run(widen, created)
new_query = QUERY.replace("count(*)", "max(id)")
run(migration(migrations.RunSQL(f"CALL livemv.redefine_concurrently('daily', '{new_query}')"),
              atomic=False), widened)

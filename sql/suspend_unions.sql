-- A union between suspended tables and their views stays a union, and takes its members' types.
\i include/views.sql
\set SHOW_CONTEXT never
CREATE TABLE acme (code int, name varchar(5));
CREATE TABLE zeta (name varchar(5), code int);
INSERT INTO acme VALUES (1, 'a');
INSERT INTO zeta VALUES ('z', 2);
SELECT livemv.create_union('everyone', '{acme, zeta}', member_column => 'customer');
SELECT live('latest', 'SELECT customer, max(code) FROM everyone GROUP BY customer');

SELECT livemv.suspend('acme');
INSERT INTO acme VALUES (3, 'b');
SELECT * FROM everyone ORDER BY code;
SELECT livemv.union_drop('everyone', 'zeta');
ALTER TABLE zeta RENAME TO omega;

-- The members must agree again before the union comes back.
ALTER TABLE acme ALTER code TYPE bigint;
SELECT livemv.resume('acme');
SELECT livemv.suspend('omega');
ALTER TABLE acme ALTER code TYPE text COLLATE "C", ALTER name TYPE varchar(9);
SELECT livemv.resume('acme');
ALTER TABLE omega ALTER code TYPE text COLLATE "C", ALTER name TYPE varchar(9);
SELECT livemv.resume('omega');

CREATE TABLE third (LIKE acme);
INSERT INTO third VALUES ('x', 'long name');
SELECT livemv.union_add('everyone', 'third');
INSERT INTO omega VALUES ('z', 'y');
SELECT *, pg_collation_for(max) FROM latest ORDER BY customer;
SELECT wrong, behind FROM audit();

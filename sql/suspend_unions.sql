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
SELECT livemv.redefine('latest', 'SELECT customer, max(code::text) FROM everyone GROUP BY customer');
SELECT livemv.resume('omega');

CREATE TABLE third (LIKE acme);
INSERT INTO third VALUES ('x', 'long name');
SELECT livemv.union_add('everyone', 'third');
INSERT INTO omega VALUES ('z', 'y');
SELECT *, pg_collation_for(max) FROM latest ORDER BY customer;
SELECT wrong, behind FROM audit();

-- Members that are views on suspended tables take their new types one at a time. What reads both
-- waits for the last, whether it was suspended itself or not.
CREATE TABLE lefts AS SELECT 1 AS n;
CREATE TABLE rights AS SELECT 2 AS n;
SELECT live('on_left', 'TABLE lefts'), live('on_right', 'TABLE rights');
CREATE TABLE unmoved AS SELECT 3::bigint AS n;
SELECT livemv.create_union('far', '{on_left, on_right}');
SELECT livemv.create_union('near', '{lefts, on_right}');
CREATE VIEW beyond AS TABLE far UNION ALL TABLE near UNION ALL SELECT n FROM unmoved;
SELECT live('of_all', 'SELECT sum(n) FROM beyond');
CREATE VIEW farther AS SELECT n FROM on_left UNION ALL TABLE on_right UNION ALL TABLE unmoved;
SELECT live('of_farther', 'SELECT sum(n) FROM farther');
SELECT livemv.suspend('lefts'), livemv.suspend('rights');
ALTER TABLE lefts ALTER n TYPE bigint;
ALTER TABLE rights ALTER n TYPE bigint;
SELECT livemv.resume('lefts');
SELECT source, view FROM livemv.suspensions ORDER BY view::text;
SELECT livemv.resume('rights');
INSERT INTO lefts VALUES (10000000000);
INSERT INTO unmoved VALUES (100);
SELECT *, (SELECT count(*) FROM livemv.members_of('far')) AS members FROM of_all, of_farther;
SELECT wrong, behind FROM audit();

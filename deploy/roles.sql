-- Least-privilege roles on PostgreSQL. Run it in the warehouse's database, as a role that has CREATEROLE and owns
-- the database and the source tables, such as the administrator on RDS or Cloud SQL:
--
--   psql -v sources='public.customers, public.events' -f deploy/roles.sql DATABASE
--
-- Then set each role's password with \password, and warehouse.schema = "churn". Running it again is safe.
--
--   churn_job  reads the tables named in `sources`, and owns the schema churn.
--   churn_bi   reads the views and the history tables that dashboards need, and nothing else.
\set ON_ERROR_STOP on
BEGIN;

SELECT format('CREATE ROLE %I LOGIN', name)
FROM unnest(ARRAY['churn_job', 'churn_bi']) AS name
WHERE NOT EXISTS (SELECT FROM pg_roles WHERE rolname = name) \gexec

GRANT CONNECT ON DATABASE :"DBNAME" TO churn_job, churn_bi;

-- The job owns its tables because it creates and upgrades them.
-- Only a member of a role may give it a schema, or grant what it owns.
SELECT 'GRANT churn_job TO CURRENT_USER' WHERE NOT current_setting('is_superuser')::boolean \gexec
CREATE SCHEMA IF NOT EXISTS churn AUTHORIZATION churn_job;

\if :{?sources}
SELECT
    format('GRANT USAGE ON SCHEMA %s TO churn_job', relnamespace::regnamespace),
    format('GRANT SELECT ON %s TO churn_job', oid::regclass)
FROM pg_class
WHERE oid = ANY (regexp_split_to_array(trim(:'sources'), '\s*,\s*')::regclass[]) \gexec

-- A grant that this role may not give can end in a mere warning.
SELECT format('DO %L', format('BEGIN RAISE %L, %L; END', 'Only the owner of % can let churn_job read it.', oid::regclass))
FROM pg_class
WHERE oid = ANY (regexp_split_to_array(trim(:'sources'), '\s*,\s*')::regclass[])
    AND NOT (has_table_privilege('churn_job', oid, 'SELECT') AND has_schema_privilege('churn_job', relnamespace, 'USAGE'))
\gexec
\endif

-- Whenever the job creates or upgrades its tables, it sets the rights of churn_bi on them, if that role may use
-- the schema. Tables that exist already say in their comment whether they are for it.
GRANT USAGE ON SCHEMA churn TO churn_bi;
SELECT format('GRANT SELECT ON %s TO churn_bi', oid::regclass)
FROM pg_class
WHERE relnamespace = 'churn'::regnamespace AND obj_description(oid, 'pg_class') LIKE '% Open to BI.' \gexec

-- So that a reader's SQL can name the views without their schema.
ALTER ROLE churn_bi IN DATABASE :"DBNAME" SET search_path = churn, public;

COMMIT;

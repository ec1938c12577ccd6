-- Runs once, after roles.sql, when the warehouse's volume is new.
\getenv job_password JOB_PASSWORD
\getenv bi_password BI_PASSWORD
ALTER ROLE churn_job PASSWORD :'job_password';
ALTER ROLE churn_bi PASSWORD :'bi_password';

-- This database holds nothing but the job's sources, so the job may read whatever is loaded.
ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO churn_job;

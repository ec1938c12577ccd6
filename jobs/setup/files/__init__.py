"""Reading CSV, Excel and Parquet files as people save them, for `churn load`."""

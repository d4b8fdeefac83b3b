"""CSV, Excel, JSON and Parquet, read and written."""

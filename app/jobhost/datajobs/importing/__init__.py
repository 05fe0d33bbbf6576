"""Reading CSV files and workbooks into a table."""

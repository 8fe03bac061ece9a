"""What text tables and workbooks are read and written with."""

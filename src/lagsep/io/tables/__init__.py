"""Tables of cells, in text files and workbooks.

`dialect` splits a text's first lines into rows. From those, `outline`, `header` and `wrapping` tell
where the data start and what the columns hold. `body` reads the rest in `chunks`, `values` keeps
the numbers in a `spool`, and `table` makes the recording. `writing` goes the other way.
"""

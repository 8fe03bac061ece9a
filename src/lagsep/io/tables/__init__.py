"""Tables of cells, in text files and workbooks.

`dialect` splits a text's first lines into rows. From those, `outline` and `header` tell where the
data start and what the columns hold. `body` parses the rest, `values` keeps its numbers in a
`spool`, and `table` makes the recording. `writing` goes the other way.
"""

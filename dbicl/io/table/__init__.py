"""Tables: text files, workbooks and data frames, whose header and columns must be told apart."""

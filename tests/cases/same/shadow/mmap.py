SIZE = "the program's own"

"""These engines draw the persons' profiles in place of summing over them, so their cost does not grow as 2^K."""

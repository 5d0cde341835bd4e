"""Operations on numbers, text and times, whether on one value or on a column."""

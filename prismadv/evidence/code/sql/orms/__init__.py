"""Object-relational mappers. A class declares columns, and saving an object applies their needs to its values."""

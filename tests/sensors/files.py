class Files(dict):
    """A commit's files, for the functions that need no repository."""

    @property
    def paths(self):
        return sorted(self)

    def read(self, path):
        return self.get(path)

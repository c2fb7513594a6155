"""The second stage: from ids to samples, whose files are read but not yet decoded."""

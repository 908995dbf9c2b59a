"""Small parts that every layer uses: settings, errors, seeds, files and Ray's start-up."""

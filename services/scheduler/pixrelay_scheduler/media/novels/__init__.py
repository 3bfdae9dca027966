"""Makes the files of a novel: its text, its images, an archive and a preview page."""

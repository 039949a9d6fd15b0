"""Other projects' searches, pykan and PySR, behind the same call as ours."""

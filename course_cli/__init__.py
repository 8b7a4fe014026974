"""The `course` command: opening the lessons, checking an installation, and grading."""

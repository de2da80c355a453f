"""Sets as one tar file, and back."""

"""AP against range or strength, and where it falls off. See docs/sweep.md."""

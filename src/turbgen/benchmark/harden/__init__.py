"""Fine-tunes a user's model for turbulence. See docs/harden.md."""

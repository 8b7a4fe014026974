"""Handing out assignments, and marking what comes back."""

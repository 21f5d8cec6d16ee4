"""Every use of a private torch API. After a new torch release, look here first."""

"""What people read: terminal text, tables and reports."""

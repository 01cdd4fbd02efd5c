"""Measures whether the guard keeps mail from an attacker, and whether honest work still gets done."""

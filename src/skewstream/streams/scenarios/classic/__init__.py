"""The classic generators, chained by drift as in Aguiar, Krawczyk & Cano (2024)."""

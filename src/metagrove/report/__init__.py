"""Tables, figures, pages and the Word file. Nothing here computes a statistic."""

"""Tables, figures, pages and the Word files. The report only formats what the results hold."""

"""Reading the text of attachments and of skills' files. `extraction.Extractor` is the way in."""

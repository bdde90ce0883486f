"""Reading the text of attachments and of skills' files. `extraction.extract` is the way in."""

"""All that turnlog knows of language: words, sentences, dates, cues and the offline rules."""

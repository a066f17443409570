"""Photos in: decoding, listing folders and resizing for the towers."""

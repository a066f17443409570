"""Words to vectors. Wording is settled here, before any photo is scored."""

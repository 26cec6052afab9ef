"""The posterior of persons' profiles, as inference asks for it."""

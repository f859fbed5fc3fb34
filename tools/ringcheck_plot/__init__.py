"""Pictures of ringcheck's JSON files. It draws what they say, and computes no attention."""

"""Everything that needs the person: gathering it, announcing it, and answering it."""

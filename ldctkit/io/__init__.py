"""File formats stop here: everything past this package sees stacks in Hounsfield units."""

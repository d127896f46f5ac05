mode: given

from_file: all beats the inline variables of any group

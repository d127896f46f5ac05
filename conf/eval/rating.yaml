mode: rating

"""Other English names that a model may give to the attributes that the rules use."""

USUAL_NAMES = {
    synonym: attribute
    for attribute, synonyms in {
        "home": "city town home_city current_city residence lives_in",
        "employer": "company workplace works_at works_for",
        "occupation": "job job_title profession",
        "allergies": "allergy allergic_to",
        "languages": "language speaks",
        "pets": "pet",
        "hobbies": "hobby",
        "vehicle": "car",
    }.items()
    for synonym in synonyms.split()
}

"""What a photo may be of when it is of no listed thing. A name must match it better than these."""

from dnoc_tf.text.word_lists import split_at_commas

PEOPLE = split_at_commas(
    """person, man, woman, boy, girl, child, baby, old man, old woman, young man, young woman,
    people, crowd, family, couple, children playing, friends, face, portrait, hand, athlete, sports
    team, worker, tourist, hiker, dancer, musician, party"""
)
PLACES = split_at_commas(
    """street, road, intersection, sidewalk, city, town, building, parking lot, market, shop,
    station, airport, harbor, park, garden, yard, playground, field, farm, zoo, grass, forest,
    trees, mountain, rocks, snow, desert, beach, ocean, lake, river, water, pool, sky, sunset,
    night, landscape, room, kitchen, bathroom, bedroom, living room, dining room, office, classroom,
    interior, wall, floor, stadium, sports field, court, stage, meal, food, plate of food, sign,
    text, pattern, blank image, blurry photo"""
)
ACTIVITIES = split_at_commas(
    """walking, running, jumping, playing, sitting, eating, cooking, working, swimming, climbing,
    cycling, riding, driving, skiing, snowboarding, skateboarding, surfing, playing tennis, playing
    baseball, playing soccer, playing video games, playing with a dog, dogs playing"""
)
ALL = (*PEOPLE, *PLACES, *ACTIVITIES)

from services.runs.resources import Resources
from store.runs import skills

resources = Resources(skills.table, "skill", "writer", "There is no skill “{name}”.")

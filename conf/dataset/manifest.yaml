# A CSV file with the columns path, label and role, and perhaps angle, lighting and polygon.
layout: manifest

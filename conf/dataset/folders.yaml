# models/<label>/ and queries/<label>/, or images/<label>/; perhaps sketches/<label>/.
layout: folders

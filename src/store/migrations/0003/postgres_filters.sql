-- Choosing events by content. A filter's ID is a hash of its text.
ALTER TABLE outhook.destinations ADD COLUMN filter TEXT;
ALTER TABLE outhook.destinations ADD COLUMN filter_id TEXT COLLATE "C";

-- Destinations that are recipients if their filter matches, each as DESTINATION:FILTER, with a space between each two.
ALTER TABLE outhook.inbox ADD COLUMN candidates TEXT COLLATE "C";

-- Filters that destinations no longer have, for as long as an entry may name one.
CREATE TABLE outhook.past_filters (
    team_id TEXT COLLATE "C" NOT NULL,
    id TEXT COLLATE "C" NOT NULL,
    filter TEXT NOT NULL,
    replaced_at BIGINT NOT NULL,
    PRIMARY KEY (team_id, id)
);
CREATE INDEX outhook_past_filters_by_age ON outhook.past_filters (replaced_at);

// The page of a run is morphed as the run goes on, which must not close what the reader has opened.

htmx.config.morphIgnore.push("open");

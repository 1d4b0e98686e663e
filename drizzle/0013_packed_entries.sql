-- No table changes. From here on, entries and stored answers may be packed, so an earlier release must not open this.
SELECT 1;

/** How many upgrades this copy of the project has had. Each copy gets its own number. */
export const EDITION = 0;

export const MAX_CSV_BYTES = 2 * 2 ** 20;
export const MAX_CITIES = 1_000;

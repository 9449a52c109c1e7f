import { testReleased } from "./released.ts";

testReleased("postgres");

import { testReleased } from "./released.ts";

testReleased("embedded");

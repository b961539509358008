// What a site's own bundle would hold.
import { OFREPWebProvider } from "@openfeature/ofrep-web-provider";
import { OpenFeature } from "@openfeature/web-sdk";

Object.assign(window, { OFREPWebProvider, OpenFeature });

# UKBench as it is downloaded. Every image is a query in turn.
layout: ukbench

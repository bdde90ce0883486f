def test_operation_ids_keep_the_names_that_generated_clients_use(server):
    paths = server.api("/openapi.json")["paths"]
    assert paths["/api/v1/sessions"]["post"]["operationId"] == "agents_app_api_sessions_start_session"
    assert paths["/api/v1/teams"]["get"]["operationId"] == "agents_app_api_teams_list_teams"
